"""Which shapes each command, tool and panel may change. What is not listed may change none."""

from enum import Flag, auto

from shapebm_app.ui.services.toolbox import Tool


class Effect(Flag):
    NONE = 0
    ACTIVE = auto()  # may change the active layer's shape
    DRAFT = auto()  # the same, but only while that is an untouched sample
    BELOW = auto()  # may change the shape of the layer below the active one
    ADDS = auto()  # may add layers
    REMOVES = auto()  # may remove the active layer
    TRACES = auto()  # may turn the active mask into artwork with the same outline
    GROWS = auto()  # may enlarge the canvas, which moves all layers alike by whole pixels
    OPENS = auto()  # may replace the document
    ALL = auto()  # may change every layer


POSES = Effect.ACTIVE | Effect.GROWS
IMPORTS = Effect.OPENS | Effect.ADDS
CHANGES_MODEL = Effect.OPENS | Effect.DRAFT  # an empty canvas is made anew
_JOINS = Effect.BELOW | Effect.REMOVES

# By menu and text. The entry of a submenu stands for all of its commands.
_COMMANDS = {
    "File > New": Effect.OPENS,
    "File > Open": Effect.OPENS,
    "File > Open Recent": Effect.OPENS,
    "File > Choose a Subject": CHANGES_MODEL,
    "File > Open Model": CHANGES_MODEL,
    # `ShapeRule` holds these two to the shapes of the step that they return to.
    "Edit > Undo": Effect.ALL,
    "Edit > Redo": Effect.ALL,
    "Edit > Cut": Effect.ACTIVE,
    "Edit > Paste": IMPORTS,
    "Edit > Clear the Selection, or Paint and Sticks": Effect.ACTIVE,
    "Edit > Fill the Selection": Effect.ACTIVE,
    "Edit > Remove Specks": Effect.ACTIVE,
    "Edit > Fill Holes": Effect.ACTIVE,
    "Edit > Detail": Effect.DRAFT,
    "Edit > New Details": Effect.ACTIVE,
    "Figure > Starting Pose": POSES,
    "Figure > Face the Other Way": Effect.ACTIVE,
    "Figure > Add a Skeleton": Effect.TRACES,
    "Figure > Remove Sticks": Effect.DRAFT,
    "Figure > Slimmer": POSES,
    "Figure > Heavier": POSES,
    "Figure > Thicker Bone": POSES,
    "Figure > Thinner Bone": POSES,
    "Layer > New Layer": Effect.ADDS,
    "Layer > Duplicate": Effect.ADDS,
    "Layer > Delete": Effect.REMOVES,
    "Layer > Split the Figures into Layers": POSES | Effect.ADDS,
    "Layer > Join to the Layer Below": _JOINS,
    "Layer > Larger": Effect.ACTIVE,
    "Layer > Smaller": Effect.ACTIVE,
    "Layer > Rotate Right": Effect.ACTIVE,
    "Layer > Rotate Left": Effect.ACTIVE,
    "Layer > Canvas Size": Effect.ALL,
    "Animate > Motion": Effect.TRACES | Effect.GROWS,
    "Animate > Play": Effect.GROWS,
    "Animate > Pale Far Limbs": Effect.GROWS,  # a clip that was playing starts again
    "Animate > Rest Pose": POSES,
    "Animate > Attach to a Bone": _JOINS,
    "Animate > Attach and Trail": _JOINS,
    "Animate > Add Key": Effect.GROWS,
    "Animate > Update Key": Effect.GROWS,
    "Animate > Delete Key": Effect.GROWS,
    "Animate > Keys from the Pins": Effect.GROWS,
    "Animate > Previous Key": POSES,
    "Animate > Next Key": POSES,
    "Animate > Move the Key Earlier": Effect.GROWS,
    "Animate > Move the Key Later": Effect.GROWS,
    "Sampler > Shuffle": Effect.ACTIVE,
    "Sampler > Keep the Chain's Shape": Effect.ACTIVE,
    "Sampler > Clamp Only, as in the Paper": Effect.ACTIVE,
    "Sampler > Adopt Alternative": Effect.ACTIVE,
    "Mask > Open a Photo": Effect.OPENS,
    "Mask > Annotate a Folder of Photos": Effect.OPENS,
    "Mask > Open a Mask": Effect.OPENS,
    "Mask > Review a Folder": Effect.OPENS,
    "Mask > Find Damage": Effect.OPENS,  # a review goes to its most suspect picture
    "Mask > Free the Suspect Region": Effect.ACTIVE,
    "Mask > Complete the Hidden Part": Effect.ACTIVE,
    "Mask > Face the Other Way": Effect.ACTIVE,
    "Mask > Cut Out Again": Effect.ACTIVE,
    "Mask > Put in Front": Effect.ACTIVE,
    "Mask > Place the Frame Automatically": Effect.ACTIVE,
    "Mask > Swap Dark and Light": Effect.OPENS,
    "Mask > Previous": Effect.OPENS,
    "Mask > Next": Effect.OPENS,
    "Mask > Skip": Effect.OPENS,
    "Mask > Accept": Effect.OPENS,
    "Mask > Classes > Rename the Class": Effect.OPENS,  # a review reads the picture again
    "Mask > Classes > Class": Effect.ACTIVE,  # another model finds a fresh object again
}

# By the window's name for each. A button that repeats a menu's command goes by that command.
PANELS = {
    "alternatives": Effect.ACTIVE,
    "pins": Effect.ACTIVE,
    "constraints": Effect.ACTIVE,
    "choices": POSES,
    "timeline": POSES,
    "class_panel": Effect.ACTIVE,
    "mask_bar": Effect.ACTIVE | Effect.OPENS,
    "file_list": Effect.OPENS,
    "recent": Effect.OPENS,
}
DOCKS = {"inspector": Effect.ACTIVE, "training": CHANGES_MODEL}  # by their object names


def effect_of_command(name, editor):
    """name: its menus and its text, as in `_COMMANDS`."""
    if name == "Edit > Paste" and editor.document.is_of_masks:
        return Effect.OPENS | Effect.ACTIVE  # a mask takes a pasted shape in at once
    if name == "Tools > Rig":
        layer = editor.document.active_artwork
        return POSES if layer and layer.rest else Effect.NONE  # it shows the rest pose
    if name.startswith("Animate > Attach") and editor.selection:
        return Effect.NONE
    submenu = " > ".join(name.split(" > ")[:2])
    return _COMMANDS.get(name, _COMMANDS.get(submenu, Effect.NONE))


def effect_of_drag(tool, layer, is_secondary, has_shift):
    """layer: the one that is active once the button is down."""
    if tool in (Tool.LASSO, Tool.POLYGON) and (is_secondary or has_shift):
        return Effect.ACTIVE  # it cuts or fills
    if tool in (Tool.LASSO, Tool.RIG):
        return Effect.NONE
    if tool is Tool.POLYGON:
        return Effect.ACTIVE if layer.kind == "mask" else Effect.NONE  # which has corners to drag
    if tool is Tool.OBJECT_BOX and not (is_secondary or has_shift) and layer.coverage:
        return Effect.ADDS
    if tool is Tool.OBJECT_BOX:
        return Effect.ADDS | Effect.ACTIVE
    return POSES if tool in (Tool.STICKS, Tool.POSE) else Effect.ACTIVE

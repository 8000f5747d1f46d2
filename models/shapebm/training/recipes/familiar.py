"""Animals that people often draw, and that PhyloPic's clear silhouettes lack.

The sketch reader and the detail network learn them, so that a swan keeps its neck and a cat its
raised tail. The machines do not, since most are emoji. The choice is model-labelled. All face left.
"""

FAMILIAR = {
    "mammals": (
        "emoji/fxemoji_goat",
        "emoji/fxemoji_horse",
        "emoji/noto_cow",
        "emoji/noto_elephant",
        "emoji/noto_giraffe",
        "emoji/noto_kangaroo",
        "emoji/noto_llama",
        "emoji/noto_pig",
        "emoji/noto_rhinoceros",
        "emoji/noto_zebra",
        "emoji/twemoji_black-cat",
        "emoji/twemoji_dog",
        "emoji/twemoji_giraffe",
        "emoji/twemoji_horse",
        "emoji/twemoji_kangaroo",
        "emoji/twemoji_rabbit",
        "emoji/twemoji_two-hump-camel",
    ),
    "birds": (
        "bird/2079bb77-eadb",  # an owl
        "bird/21c50828-58d8",  # a penguin
        "bird/59be555f-7a96",  # a grebe, afloat
        "bird/632580ed-9bf0",  # a kingfisher, upright
        "bird/ae2506e3-b97d",  # a diver, afloat
        "emoji/fluent-emoji-flat_goose",
        "emoji/noto_bird",
        "emoji/noto_duck",
        "emoji/noto_flamingo",
        "emoji/noto_goose",
        "emoji/noto_owl",
        "emoji/noto_swan",
        "emoji/twemoji_duck",
        "emoji/twemoji_flamingo",
        "emoji/twemoji_goose",
        "emoji/twemoji_swan",
    ),
}
"""The `Picture.key`s of each subject."""

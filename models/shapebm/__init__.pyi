from .animation.api import animate as animate
from .completion.api import complete as complete
from .completion.api import sample as sample
from .editing.api import paint as paint
from .errors import ShapeBMError as ShapeBMError
from .evaluation.measures import evaluate as evaluate
from .inspection.chains import Chains as Chains
from .inspection.classification import class_probabilities as class_probabilities
from .inspection.features import features as features
from .masks.datasets import read_labelled as read_labelled
from .masks.datasets import read_masks as read_masks
from .model import Model as Model
from .recognition.inference import recognise as recognise
from .recognition.network import PhotoNetwork as PhotoNetwork
from .recognition.network import load_photo_network as load_photo_network
from .recognition.network import save_photo_network as save_photo_network
from .repair.from_photos import segment as segment
from .sampling.backends.choice import devices as devices
from .sampling.evidence import Evidence as Evidence
from .sampling.evidence import LayerEvidence as LayerEvidence
from .sketching.completion import complete_sticks as complete_sticks
from .storage.model_file import load_model as load_model
from .storage.model_file import save_model as save_model
from .training.photo_network import train_photo_network as train_photo_network
from .training.shape_model import train as train

__version__: str

"""`tf.keras.metrics`."""

from graphc.tf.keras import losses
from graphc.tf.keras.losses import *
from graphc.tf.keras.metrics import confusion, functions, means
from graphc.tf.keras.metrics.confusion import *
from graphc.tf.keras.metrics.functions import *
from graphc.tf.keras.metrics.means import *
from graphc.tf.keras.serialization import Catalog

get, serialize, deserialize = Catalog.of_definitions(
    "metric function", *map(vars, (losses, functions, means, confusion))
).functions()

"""`tf.metrics`. Each gives its value so far, and an op that takes in a batch and gives the new one."""

from graphc.tf.metrics.classes import *
from graphc.tf.metrics.curves import *
from graphc.tf.metrics.means import *
from graphc.tf.metrics.outcomes import *
from graphc.tf.metrics.rankings import *

"""The messages of input pipelines: examples, and queue runners as a meta graph holds them."""

from graphc.formats.schemas import define

_MESSAGES = define(
    "input",
    {
        "BytesList": "repeated bytes value = 1",
        "FloatList": "repeated float value = 1",
        "Int64List": "repeated int64 value = 1",
        "Feature": """BytesList bytes_list = 1 in kind; FloatList float_list = 2 in kind;
            Int64List int64_list = 3 in kind""",
        "Features": "map<string,Feature> feature = 1",
        "FeatureList": "repeated Feature feature = 1",
        "FeatureLists": "map<string,FeatureList> feature_list = 1",
        "Example": "Features features = 1",
        "SequenceExample": "Features context = 1; FeatureLists feature_lists = 2",
        "QueueRunnerDef": """string queue_name = 1; repeated string enqueue_op_name = 2;
            string close_op_name = 3; string cancel_op_name = 4;
            repeated int32 queue_closed_exception_types = 5""",
    },
)

BytesList = _MESSAGES["BytesList"]
Example = _MESSAGES["Example"]
Feature = _MESSAGES["Feature"]
FeatureList = _MESSAGES["FeatureList"]
FeatureLists = _MESSAGES["FeatureLists"]
Features = _MESSAGES["Features"]
FloatList = _MESSAGES["FloatList"]
Int64List = _MESSAGES["Int64List"]
QueueRunnerDef = _MESSAGES["QueueRunnerDef"]
SequenceExample = _MESSAGES["SequenceExample"]

import numpy as np
from google.protobuf import text_format

from graphc.formats import checksums, protos
from graphc.formats.schemas import define


def test_checksums_match_the_standard():
    assert checksums.crc32c(b"6789", checksums.crc32c(b"12345")) == 0xE3069283
    crcs = [0, 0xE3069283, 2**32 - 1]
    assert checksums.mask(np.array(crcs, np.uint32)).tolist() == list(map(checksums.mask, crcs))


def test_defined_messages_have_maps_oneofs_enums_and_imported_types():
    table = {
        "Sample": """map<string,Sample.Part> by_name = 1; repeated sint64 steps = 2;
            Sample.Color color = 3; DataType dtype = 4; TensorShapeProto shape = 5""",
        "Sample.Part": "int64 count = 1 in kind; bytes data = 2 in kind",
        "Sample.Color": {"RED": 0, "GREEN": 1},
    }
    sample = define("sample", table, [protos.DataType, protos.TensorShapeProto])["Sample"]
    text = "by_name { key: 'a' value { count: 0 } } steps: [-1, 2] color: GREEN dtype: DT_FLOAT"
    message = text_format.Parse(text, sample(shape=protos.TensorShapeProto(unknown_rank=True)))
    assert message.by_name["a"].WhichOneof("kind") == "count"
    assert message.color == sample.GREEN
    assert message.SerializeToString().hex() == "0a070a01611202080012020104180120012a021801"

"""`tf.contrib.seq2seq`: decoders that run in a loop, and attention."""

from graphc.tf.namespaces import lazy

__getattr__ = lazy(
    __name__,
    {
        "contrib.seq2seq.attention_wrapper": "AttentionWrapper AttentionWrapperState _compute_attention",
        "contrib.seq2seq.beam_search": """BeamSearchDecoder BeamSearchDecoderOutput
            BeamSearchDecoderState FinalBeamSearchDecoderOutput gather_tree tile_batch""",
        "contrib.seq2seq.decoder": "BasicDecoder BasicDecoderOutput Decoder dynamic_decode",
        "contrib.seq2seq.helper": """CustomHelper GreedyEmbeddingHelper Helper InferenceHelper
            SampleEmbeddingHelper ScheduledEmbeddingTrainingHelper ScheduledOutputTrainingHelper
            TrainingHelper""",
        "contrib.seq2seq.loss": "sequence_loss",
        "contrib.seq2seq.mechanisms": """AttentionMechanism BahdanauAttention
            BahdanauMonotonicAttention LuongAttention LuongMonotonicAttention hardmax
            monotonic_attention safe_cumprod""",
    },
)

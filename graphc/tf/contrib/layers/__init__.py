"""`tf.contrib.layers`."""

from graphc.tf.namespaces import lazy

NAMES = {
    "contrib.layers.embeddings": "bow_encoder embed_sequence embedding_lookup_unique",
    "contrib.layers.initializers": """
        variance_scaling_initializer xavier_initializer xavier_initializer_conv2d=xavier_initializer""",
    "contrib.layers.normalization": "batch_norm group_norm instance_norm layer_norm",
    "contrib.layers.optimizers": "OPTIMIZER_CLS_NAMES OPTIMIZER_SUMMARIES optimize_loss",
    "contrib.layers.regularizers": """
        apply_regularization l1_l2_regularizer l1_regularizer l2_regularizer sum_regularizer""",
    "contrib.layers.stacking": "repeat stack",
    "contrib.layers.summaries": """
        summarize_activation summarize_activations summarize_biases summarize_collection
        summarize_tensor summarize_tensors summarize_variables summarize_weights""",
    "contrib.layers.weighted": """
        bias_add convolution convolution1d convolution2d convolution2d_in_plane
        convolution2d_transpose convolution3d convolution3d_transpose elu fully_connected linear relu
        relu6 separable_convolution2d conv1d=convolution1d conv2d=convolution2d conv3d=convolution3d
        conv2d_in_plane=convolution2d_in_plane conv2d_transpose=convolution2d_transpose
        conv3d_transpose=convolution3d_transpose separable_conv2d=separable_convolution2d""",
    "contrib.layers.weightless": """
        avg_pool2d avg_pool3d dense_to_sparse dropout flatten max_pool2d max_pool3d maxout
        one_hot_encoding scale_gradient softmax unit_norm""",
    "nn": "safe_embedding_lookup_sparse",
    "contrib.layers.feature_column": """
        bucketized_column check_feature_columns create_feature_spec_for_parsing crossed_column
        embedding_column infer_real_valued_columns input_from_feature_columns one_hot_column
        parse_feature_columns_from_examples real_valued_column shared_embedding_columns
        sparse_column_with_hash_bucket sparse_column_with_integerized_feature
        sparse_column_with_keys sparse_column_with_vocabulary_file weighted_sparse_column
        weighted_sum_from_feature_columns""",
}
__getattr__ = lazy(__name__, NAMES)

"""Top-level names for neural-network, image and random ops."""

ALIASES = {
    "extract_image_patches": "image.extract_image_patches",
    "extract_volume_patches": "image.geometry.extract_volume_patches",
    "fake_quant_with_min_max_args": "nn.quantization.fake_quant_with_min_max_args",
    "fake_quant_with_min_max_vars": "nn.quantization.fake_quant_with_min_max_vars",
    "fake_quant_with_min_max_vars_per_channel": "nn.quantization.fake_quant_with_min_max_vars_per_channel",
    "get_seed": "random.get_seed",
    "multinomial": "random.multinomial",
    "quantization": "nn.quantization",
    "random_crop": "image.random_crop",
    "random_gamma": "random.gamma",
    "random_normal": "random.normal",
    "random_poisson": "random.poisson",
    "random_shuffle": "random.shuffle",
    "random_uniform": "random.uniform",
    "set_random_seed": "random.set_random_seed",
    "truncated_normal": "random.truncated_normal",
}

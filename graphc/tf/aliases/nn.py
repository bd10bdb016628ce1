"""Top-level names for neural-network, image and random ops."""

ALIASES = {
    "get_seed": "random.get_seed",
    "multinomial": "random.multinomial",
    "random_normal": "random.normal",
    "random_shuffle": "random.shuffle",
    "random_uniform": "random.uniform",
    "set_random_seed": "random.set_random_seed",
    "truncated_normal": "random.truncated_normal",
}

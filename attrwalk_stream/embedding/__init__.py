"""Role vectors: random walks written as roles, and Skip-Gram over them."""

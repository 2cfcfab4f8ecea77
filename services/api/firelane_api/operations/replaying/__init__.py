"""Replays: `orders` says what is asked, `reruns` and `redelivery` find it, and `working` sends it."""

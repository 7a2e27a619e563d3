"""The training data and fitting of the cover network. See scripts/train_cover_network.py."""

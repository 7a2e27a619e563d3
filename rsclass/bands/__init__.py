"""Band descriptions, sensors and band roles."""

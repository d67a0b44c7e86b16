"""What tests/web/test_every_control.py stands on."""

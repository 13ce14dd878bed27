"""Tell readers what the people whom they follow have acted on."""

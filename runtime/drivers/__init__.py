"""Switch drivers. To add one, write its module and list it in `registry.DRIVERS`."""

"""Every feature through every interface, on models that nothing was tuned on."""

"""The stages that turn conversations into a prepared corpus. `pipeline` connects them."""

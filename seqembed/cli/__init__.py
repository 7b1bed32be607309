"""The ``seqembed`` command. Modules here import the library inside their functions, so that help is instant."""

"""The public functions and models. They check options, and hand the work to the layers below."""

"""The public Python functions, which `rsclass` exports."""

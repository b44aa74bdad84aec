"""The timestep loop and its parts. Nothing here names an application or an approach."""

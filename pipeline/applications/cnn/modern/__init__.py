"""The CNN with `training = "modern"`: a strong network and recipe, and a search around them."""

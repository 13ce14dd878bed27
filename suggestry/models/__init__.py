"""The models that a build fits, each a source of candidates. `base` has their contract, and `registry` lists them."""

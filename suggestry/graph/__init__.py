"""Graph algorithms: GraphJet, the circle of trust and SALSA, RealGraph, and MagicRecs."""

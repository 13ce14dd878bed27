"""From candidate to live release: the gate, decisions, publishing and rollback."""

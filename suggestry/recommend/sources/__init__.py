"""Where candidates come from. `ranked` lists the sources that the live ranker orders; others keep their own order."""

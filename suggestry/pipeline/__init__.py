"""What a build computes, and which part of that is out of date."""

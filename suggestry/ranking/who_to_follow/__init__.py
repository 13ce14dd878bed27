"""Who To Follow: suggestions of people, from the same models and rankers that rank items."""

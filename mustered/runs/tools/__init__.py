"""The tools that a run is offered, its connectors' included."""

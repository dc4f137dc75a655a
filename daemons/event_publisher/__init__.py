"""The event publisher: it passes every job event on to a message bus.

Start with `event_publisher`. `sink` is what a bus must offer, and `amqp` is one.
"""

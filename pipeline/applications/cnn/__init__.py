"""A convolutional network whose architecture and optimiser may change at every epoch."""

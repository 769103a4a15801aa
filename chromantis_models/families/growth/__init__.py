"""The family `growth`: a state-space model of growth rates, which shares nothing with the networks."""

"""The family `pretrained`: small networks that have learned from many epidemics, and that a fit only tunes."""

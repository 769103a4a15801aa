"""The science of Chromantis: arrays in, arrays out."""

"""A bigram model: learns from a list of names which letter follows which, and invents new ones."""

from bigram.alphabet import Alphabet
from bigram.counts import CountsModel
from bigram.lists.reader import read_names
from bigram.loading import load
from bigram.neural import NeuralModel
from bigram.tally import hold_out

__all__ = ["read_names", "hold_out", "Alphabet", "CountsModel", "NeuralModel", "load"]

"""Zhou et al.'s generator: semantic attention, a sentence LSTM and a word LSTM."""

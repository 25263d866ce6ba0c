package benchlog

import (
	"regexp"
	"slices"
	"strings"

	"gotuner/config"
	"gotuner/internal/measure/sample"
	"gotuner/internal/text/spelling"
)

const autoWord = "auto"

// These describe how people name their logs. The patterns apply to lower-case text.
var (
	wordPattern = regexp.MustCompile(`[a-z0-9]+`)
	// hardwareCount matches _128_gpus, _8_ranks or _2_nodes. In ll_128_gpus the number is no part of the protocol.
	hardwareCount = regexp.MustCompile(`[^a-z0-9]\d+[^a-z0-9](?:gpu|rank|node)s?`)
	// channelCount matches ch8, nchan8, channels8, 8ch and the like. One of its two groups holds the number.
	channelCount = regexp.MustCompile(`^(?:n?ch(?:an(?:nels)?)?(\d+)|(\d+)ch(?:an(?:nels)?)?)$`)

	baselineWords = []string{"default", autoWord, "baseline"}
	// switchWords show that something was switched on or off, as in no_nvls. That does not say what ran.
	switchWords = []string{"no", "not", "non", "off", "without", "disable", "disabled", "enable", "enabled"}
	// fillerWords add nothing to a label, as in nccl_algo_ring.
	fillerWords = []string{"nccl", "algo", "algorithm", "proto", "protocol"}

	cellLabels = makeCellLabels()
)

// makeCellLabels returns the label of each algorithm, each protocol and each pair, by words such as ring and ringll.
func makeCellLabels() map[string]label {
	labels := map[string]label{}
	for algorithm := config.AnyAlgorithm; algorithm < config.NumAlgorithms; algorithm++ {
		for protocol := config.AnyProtocol; protocol < config.NumProtocols; protocol++ {
			word := spelling.Fold(strings.ReplaceAll(algorithm.String()+protocol.String(), "*", ""))
			if word != "" {
				cell := config.Cell{Algorithm: algorithm, Protocol: protocol}
				labels[word] = labelOf(sample.Forcing(config.Choice{Cell: cell}))
			}
		}
	}
	return labels
}

// parseLabel reads what a text such as Ring_LL128_run2.log says was forced.
func parseLabel(text string) label {
	var l label
	isSwitch := strings.Contains(text, "=0") // as in nvls=0
	for _, word := range withoutOpenWords(splitWords(text, isLabelWord)) {
		l.merge(parseLabelWord(word))
		if slices.Contains(switchWords, word) {
			isSwitch = true
		}
		if !isLabelWord(word) {
			l.hasOtherWords = true
		}
	}
	if isSwitch && !l.isEmpty() {
		l.ambiguous = true
	}
	return l
}

// withoutOpenWords drops a word for the baseline that leaves one part of a choice open, as in auto_ll128, ring_default
// and algo_auto_proto_ll. It also drops the fillers.
func withoutOpenWords(words []string) []string {
	words = slices.DeleteFunc(words, func(word string) bool { return slices.Contains(fillerWords, word) })
	labelAt := func(i int) label {
		if i < 0 || i >= len(words) {
			return label{}
		}
		return cellLabels[words[i]]
	}
	var kept []string
	for i, word := range words {
		before, after := labelAt(i-1), labelAt(i+1)
		isAlgorithm := after.protocol.named && !after.algorithm.named
		isProtocol := before.algorithm.named && !before.protocol.named && !after.namesCell()
		isChannels := word == autoWord && before.protocol.named && !after.namesCell()
		canBeOpen := word == autoWord || word == "default"
		isOpen := canBeOpen && (isAlgorithm || isProtocol || isChannels)
		if !isOpen {
			kept = append(kept, word)
		}
	}
	return kept
}

// parseLabelWord understands an algorithm, a protocol, the two joined, a channel count, and a word for the baseline.
func parseLabelWord(word string) label {
	if slices.Contains(baselineWords, word) {
		return labelOf(sample.Baseline)
	}
	if groups := channelCount.FindStringSubmatch(word); groups != nil {
		channels, err := config.ParseChannels(groups[1] + groups[2])
		return label{channels: partOf(channels, 0), ambiguous: err != nil}
	}
	return cellLabels[word]
}

func isLabelWord(word string) bool { return !parseLabelWord(word).isEmpty() }

// splitWords returns the words of a text in lower case. It joins neighbours that make a known word together, as those
// in nvls_tree or all_reduce do.
func splitWords(text string, isKnown func(word string) bool) []string {
	// A count becomes the word n. That word means nothing, but it shows that the text is also about something else.
	text = hardwareCount.ReplaceAllString(strings.ToLower(text), " n")
	words := wordPattern.FindAllString(text, -1)
	// Joining from the right keeps ring_ll_128 from being taken for ring_ll.
	for i := len(words) - 2; i >= 0; i-- {
		joined := words[i] + words[i+1]
		if isKnown(joined) {
			words = slices.Replace(words, i, i+2, joined)
		}
	}
	return words
}

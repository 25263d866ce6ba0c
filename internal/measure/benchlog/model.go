package benchlog

import (
	"strconv"
	"strings"

	"gotuner/config"
)

// A model is the table of latencies and bandwidths that NCCL logs for a communicator, a few algorithms at a time:
//
//	NCCL INFO   Algorithm   |                  Tree                   |   ...
//	NCCL INFO     AllReduce |   11.0/   2.0 |   24.0/   0.0 |   30.0/   7.0 |   ...
//
// NCCL does not offer a cell whose bandwidth is 0. The zero value is ready.
type model struct {
	algorithms []string // of the rows that follow
	offers     map[config.Collective]map[config.Cell]bool
}

// readLine passes over a line that is not of the table.
func (m *model) readLine(message string) {
	columns := strings.Split(strings.TrimRight(message, " |\r\n"), "|")
	heading := strings.Fields(columns[0])
	if len(heading) == 0 {
		return
	}
	if heading[len(heading)-1] == "Algorithm" {
		m.algorithms = columns[1:]
		return
	}
	collective, err := config.ParseCollective(heading[len(heading)-1])
	if err != nil || len(columns)-1 != len(m.algorithms)*config.NumProtocols {
		return
	}
	for i, column := range columns[1:] {
		_, text, _ := strings.Cut(column, "/")
		bandwidth, bandwidthErr := strconv.ParseFloat(strings.TrimSpace(text), 64)
		algorithm, err := config.ParseAlgorithm(strings.TrimSpace(m.algorithms[i/config.NumProtocols]))
		if err == nil && bandwidthErr == nil {
			protocol := config.Protocol(i % config.NumProtocols)
			m.note(collective, config.Cell{Algorithm: algorithm, Protocol: protocol}, bandwidth)
		}
	}
}

func (m *model) note(collective config.Collective, cell config.Cell, bandwidth float64) {
	if m.offers == nil {
		m.offers = map[config.Collective]map[config.Cell]bool{}
	}
	if m.offers[collective] == nil {
		m.offers[collective] = map[config.Cell]bool{}
	}
	m.offers[collective][cell] = bandwidth > 0
}

package diff

import (
	"encoding/json"

	"gotuner/config"
	"gotuner/internal/rules/explain"
)

// MarshalJSON spells the conditions as a rule file would, and gives the sizes as numbers too.
func (d Difference) MarshalJSON() ([]byte, error) {
	conditions, ranks := d.Region.Conditions(), d.Region.FewestRanks()
	return json.Marshal(struct {
		Collective config.Collective `json:"collective"`
		Nodes      string            `json:"nodes"`
		Ranks      string            `json:"ranks"`
		PipeOps    string            `json:"pipe_ops"`
		RegBuff    string            `json:"reg_buff"`
		From       string            `json:"from"`
		To         string            `json:"to"`
		MinBytes   uint64            `json:"min_bytes"` // these two are for the fewest ranks
		MaxBytes   uint64            `json:"max_bytes"`
		A          []explain.Option  `json:"a"`
		B          []explain.Option  `json:"b"`
	}{
		d.Collective, conditions[0], conditions[1], conditions[2], conditions[3],
		d.From.String(), d.To.String(), d.From.At(ranks), d.To.At(ranks), d.Options[0], d.Options[1],
	})
}

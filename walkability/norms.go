package walkability

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
)

// Norm is a measure's mean and sample standard deviation.
type Norm struct {
	Mean      float64 `json:"mean"`
	Deviation float64 `json:"deviation"`
}

// Norms turn measures into z-scores. Saved ones put another run on the same scale.
type Norms struct {
	Method       Method `json:"method"`
	Origins      int    `json:"origins"`
	Connectivity Norm   `json:"connectivity"`
	Density      Norm   `json:"density"`
	Mix          Norm   `json:"landUseMix"`
}

// NormsOf takes them over the results that are OK.
func NormsOf(method Method, results []Result) Norms {
	var connectivity, density, mix []float64
	for i := range results {
		if r := &results[i]; r.Status == OK {
			connectivity, density, mix = append(connectivity, r.Connectivity()), append(density, r.AverageDensity), append(mix, r.Mix())
		}
	}
	return Norms{method, len(mix), normOf(connectivity), normOf(density), normOf(mix)}
}

func normOf(values []float64) Norm {
	count := float64(len(values))
	mean, squares := sum(values)/max(count, 1), 0.0
	for _, value := range values {
		squares += (value - mean) * (value - mean)
	}
	// Equal values may differ by rounding, which is no spread to score by.
	if deviation := math.Sqrt(squares / max(count-1, 1)); deviation > 1e-9*math.Abs(mean) {
		return Norm{mean, deviation}
	}
	return Norm{Mean: mean}
}

// ParseNorms reads JSON that may have been edited, where a lost number would silently change every score.
func ParseNorms(text []byte) (*Norms, error) {
	unset := Norm{math.NaN(), math.NaN()}
	n := &Norms{Connectivity: unset, Density: unset, Mix: unset}
	if err := json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), n); err != nil {
		return nil, err
	}
	if n.Origins < 2 {
		return nil, errors.New("they must be of two origins or more")
	}
	for i, norm := range []Norm{n.Connectivity, n.Density, n.Mix} {
		if !(norm.Mean >= 0 && norm.Deviation >= 0) {
			return nil, fmt.Errorf("%s needs a mean and a deviation, each 0 or more", []string{"connectivity", "density", "landUseMix"}[i])
		}
	}
	return n, nil
}

// Fit says why the norms cannot be used for a run by this method.
func (n Norms) Fit(method Method) error {
	// The order of the categories changes no score.
	n.Method.Categories, method.Categories = slices.Sorted(slices.Values(n.Method.Categories)), slices.Sorted(slices.Values(method.Categories))
	if !reflect.DeepEqual(n.Method, method) {
		return fmt.Errorf("they were made with %+v, and this run has %+v: give it the same --distance, --buffer, --ends-only and --categories", n.Method, method)
	}
	return nil
}

// Scores are those of connectivity, density and mix, and their sum. A score is NaN if the result is not OK, or if its
// measure does not vary; it then adds nothing to the sum.
func (n Norms) Scores(r *Result) (scores [4]float64) {
	if r.Status != OK {
		return [4]float64{math.NaN(), math.NaN(), math.NaN(), math.NaN()}
	}
	for i, value := range [...]float64{r.Connectivity(), r.AverageDensity, r.Mix()} {
		if norm := [...]Norm{n.Connectivity, n.Density, n.Mix}[i]; norm.Deviation > 0 {
			scores[i] = (value - norm.Mean) / norm.Deviation
			scores[3] += scores[i]
		} else {
			scores[i] = math.NaN()
		}
	}
	return scores
}

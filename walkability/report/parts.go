package report

import (
	"cmp"
	"crypto/sha256"
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"elasticd.io/elasticd/internal/atomicfile"
	"elasticd.io/elasticd/internal/shard"
	"elasticd.io/elasticd/walkability"
)

// Part is one shard's share of a run.
type Part struct {
	Shard shard.Shard
	// Recipe is the same for all parts of a run.
	Recipe []byte
	// Outputs are the names of the reports, and Norms are saved ones to use, if any.
	Outputs []string
	Norms   *walkability.Norms
	Run     *Run
}

// RecipeOf changes with anything that changes the results.
func RecipeOf(city *walkability.City, origins walkability.Origins, outputs []string, norms *walkability.Norms) []byte {
	digest := sha256.New()
	// It is plain data, and a hash takes any amount.
	_ = gob.NewEncoder(digest).Encode(struct {
		City    *walkability.City
		Origins walkability.Origins
		Outputs []string
		Norms   *walkability.Norms
	}{city, origins, outputs, norms})
	return digest.Sum(nil)
}

// PartsFolder holds the parts of the run whose first report is at path.
func PartsFolder(path string) string { return path + ".parts" }

// Save puts the part beside the run's first report.
func (p *Part) Save(path string) error {
	if err := os.MkdirAll(PartsFolder(path), 0o777); err != nil {
		return err
	}
	name := fmt.Sprintf("%d-of-%d", p.Shard.Index, p.Shard.Count)
	return atomicfile.Stream(filepath.Join(PartsFolder(path), name), func(w io.Writer) error { return gob.NewEncoder(w).Encode(p) })
}

// Merge joins all parts of the run whose first report is at path.
func Merge(path string) (*Part, error) {
	entries, _ := os.ReadDir(PartsFolder(path))
	var parts []*Part
	for _, entry := range slices.DeleteFunc(entries, os.DirEntry.IsDir) {
		part, err := loadPart(filepath.Join(PartsFolder(path), entry.Name()))
		if err != nil {
			return nil, err
		}
		if parts = append(parts, part); part.Shard.Count != parts[0].Shard.Count || !slices.Equal(part.Recipe, parts[0].Recipe) {
			return nil, fmt.Errorf("%s holds parts from different inputs, options or shard counts: delete it, and run all shards alike", PartsFolder(path))
		}
	}
	if len(parts) == 0 {
		return nil, fmt.Errorf("there are no parts in %s: run the shards first, with %s as their first --out", PartsFolder(path), path)
	}
	slices.SortFunc(parts, func(a, b *Part) int { return cmp.Compare(a.Shard.Index, b.Shard.Index) })
	whole := parts[0]
	for i := range whole.Shard.Count {
		if i == len(parts) || parts[i].Shard.Index != i+1 {
			return nil, fmt.Errorf("%s has %d of %d parts: run --shard %d/%[3]d, and any others that have not finished", PartsFolder(path), len(parts), whole.Shard.Count, i+1)
		}
		if i > 0 {
			whole.Run.Origins.List, whole.Run.Results = append(whole.Run.Origins.List, parts[i].Run.Origins.List...), append(whole.Run.Results, parts[i].Run.Results...)
		}
	}
	return whole, nil
}

func loadPart(path string) (*Part, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	part := &Part{}
	if err := gob.NewDecoder(file).Decode(part); err != nil || part.Run == nil {
		return nil, fmt.Errorf("%s is damaged, or is no part: delete it, and run that shard again", path)
	}
	return part, nil
}

package shard_test

import (
	"slices"
	"testing"

	"elasticd.io/elasticd/internal/shard"
)

func TestShardsCoverEveryItemOnce(t *testing.T) {
	items := []int{1, 2, 3, 4, 5, 6, 7}
	for count := 1; count < 10; count++ {
		var joined []int
		for index := 1; index <= count; index++ {
			joined = append(joined, shard.Of(shard.Shard{Index: index, Count: count}, items)...)
		}
		if !slices.Equal(joined, items) {
			t.Errorf("%d shards hold %v", count, joined)
		}
	}
}

func TestOnlyAShardThatExistsIsAccepted(t *testing.T) {
	for text, want := range map[string]bool{"1/1": true, "8/8": true, "0/8": false, "9/8": false, "2": false, "2/8x": false, "-1/-1": false} {
		if err := new(shard.Shard).Set(text); (err == nil) != want {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

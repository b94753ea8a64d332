// Music keeps play counts by artist and genre, and asks questions of them.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/dynabolt/dynabolt"
)

// Listening counts the plays of one artist in one genre. The table is keyed by
// artist, and the global index by-genre ranks each genre's artists.
type Listening struct {
	Artist string `dynabolt:"partition"`
	Genre  string `dynabolt:"sort,by-genre:partition"`
	Plays  int    `dynabolt:"by-genre:sort"`
}

var library = []Listening{
	{"Björk", "Electronic", 40},
	{"Björk", "Pop", 25},
	{"Erik Satie", "Classical", 0},
	{"Kraftwerk", "Electronic", 31},
	{"Miles Davis", "Fusion", 0},
	{"Miles Davis", "Jazz", 88},
	{"Nina Simone", "Jazz", 50},
	{"Nina Simone", "Soul", 0},
	{"Sun Ra", "Fusion", 0},
	{"Sun Ra", "Jazz", 0},
}

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) error {
	db := dynabolt.OpenMemory()
	defer db.Close() //nolint:errcheck // nothing in memory can be lost

	music, err := dynabolt.OpenTable[Listening](ctx, db, "music")
	if err != nil {
		return err
	}
	if err := music.PutMany(ctx, library); err != nil {
		return err
	}

	// One more play. Add is atomic, so any number of goroutines could do this.
	_, err = music.Update(ctx, dynabolt.KeyOf("Nina Simone", "Soul"), dynabolt.Add("Plays", 1))
	if err != nil {
		return err
	}

	// A scan reads the whole table, in no useful order.
	byArtist, byGenre := map[string]int{}, map[string]int{}
	for l, err := range music.Scan().All(ctx) {
		if err != nil {
			return err
		}
		byArtist[l.Artist] += l.Plays
		byGenre[l.Genre] += l.Plays
	}

	var unplayed []string
	fmt.Fprintln(out, "Played over 50 times:")
	for _, artist := range slices.Sorted(maps.Keys(byArtist)) {
		switch plays := byArtist[artist]; {
		case plays == 0:
			unplayed = append(unplayed, artist)
		case plays > 50:
			genres, err := genresPlayed(ctx, music, artist)
			if err != nil {
				return err
			}
			fmt.Fprintf(out, "  %s: %s\n", artist, strings.Join(genres, ", "))
		}
	}

	favourite := slices.MaxFunc(slices.Sorted(maps.Keys(byGenre)),
		func(a, b string) int { return byGenre[a] - byGenre[b] })
	top, err := music.Index("by-genre").Query(favourite).Descending().First(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "Favourite genre: %s, with %d plays, led by %s\n", favourite, byGenre[favourite], top.Artist)
	fmt.Fprintln(out, "Never played:", strings.Join(unplayed, ", "))
	return nil
}

// genresPlayed queries one artist's items, which come in order of genre.
func genresPlayed(ctx context.Context, music *dynabolt.Table[Listening], artist string) ([]string, error) {
	var genres []string
	for l, err := range music.Query(artist).Filter("Plays > ?", 0).All(ctx) {
		if err != nil {
			return nil, err
		}
		genres = append(genres, fmt.Sprintf("%s (%d)", l.Genre, l.Plays))
	}
	return genres, nil
}

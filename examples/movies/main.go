// Movies loads a JSON array of movies and queries it. The format is that of
// AWS's DynamoDB tutorial, as in testdata/movies.json.
//
//	movies movies.json                # in memory
//	movies -db movies.db movies.json  # into a file
//	movies -db movies.db              # from that file, with no loading
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/dynabolt/dynabolt"
)

// A Movie has typed keys, and a document with no schema.
type Movie struct {
	Year  int           `json:"year"  dynamodbav:"year"  dynabolt:"partition"`
	Title string        `json:"title" dynamodbav:"title" dynabolt:"sort"`
	Info  dynabolt.Item `json:"info"  dynamodbav:"info"`
}

func main() {
	log.SetFlags(0)
	dbPath := flag.String("db", "", "keep the movies in this database `file` rather than in memory")
	flag.Parse()
	if flag.NArg() > 1 || flag.NArg() == 0 && *dbPath == "" {
		log.Fatal("usage: movies [-db FILE] MOVIES.json\n       movies -db FILE")
	}
	if err := run(context.Background(), os.Stdout, *dbPath, flag.Arg(0)); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer, dbPath, jsonPath string) (err error) {
	var db *dynabolt.DB
	switch {
	case dbPath == "":
		db = dynabolt.OpenMemory()
	case jsonPath == "":
		db, err = dynabolt.Open(dbPath, dynabolt.ReadOnly())
	default:
		db, err = dynabolt.Open(dbPath)
	}
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()

	movies, err := dynabolt.OpenTable[Movie](ctx, db, "movies")
	if err != nil {
		return err
	}
	if jsonPath != "" {
		if err := load(ctx, movies, jsonPath); err != nil {
			return err
		}
	}
	return report(ctx, out, movies)
}

func load(ctx context.Context, movies *dynabolt.Table[Movie], path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var list []Movie
	if err := json.Unmarshal(data, &list); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return movies.PutMany(ctx, list)
}

func report(ctx context.Context, out io.Writer, movies *dynabolt.Table[Movie]) error {
	for _, question := range []struct {
		text  string
		query dynabolt.Query[Movie]
	}{
		{"Movies", movies.Scan()},
		{"From 2013", movies.Query(2013)},
		{`From 2013, beginning with "The "`, movies.Query(2013).BeginsWith("The ")},
		{"Rated 8.5 or more", movies.Scan().Filter("info.rating >= ?", 8.5)},
	} {
		n, err := question.query.Count(ctx)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s: %d\n", question.text, n)
	}

	fmt.Fprintln(out, "The best of 2013:")
	for movie, err := range movies.Query(2013).Filter("info.rating >= ?", 8.5).All(ctx) {
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "  %s (%v), by %s\n", movie.Title, movie.Info.Get("rating"), movie.Info.At("directors[0]").Text())
	}
	return nil
}

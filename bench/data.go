package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/dynabolt/dynabolt"
)

const (
	perKey     = 100 // documents to a partition key, and to an index key
	idLength   = 8
	textLength = 1 << 20
	statusOpen = "open"
	firstCount = 1_000_000
)

type key struct{ PK, SK string }

type doc struct {
	PK     string  `json:"pk"               dynamodbav:"pk"    dynabolt:"partition"`
	SK     string  `json:"sk"               dynamodbav:"sk"    dynabolt:"sort"`
	Group  string  `json:"group"            dynamodbav:"group" dynabolt:"by-group:partition"`
	Score  int     `json:"score"            dynamodbav:"score"`
	Name   string  `json:"name"             dynamodbav:"name"`
	Status string  `json:"status"           dynamodbav:"status"`
	Count  int64   `json:"count"            dynamodbav:"count"`
	Price  float64 `json:"price"            dynamodbav:"price"`
	Active bool    `json:"active"           dynamodbav:"active"`
	Text   string  `json:"text"             dynamodbav:"text"`
	Detail *detail `json:"detail,omitempty" dynamodbav:"detail,omitempty"`
}

type detail struct {
	Address address  `json:"address" dynamodbav:"address"`
	Tags    []string `json:"tags"    dynamodbav:"tags"`
	Lines   []line   `json:"lines"   dynamodbav:"lines"`
}

type address struct {
	City string `json:"city" dynamodbav:"city"`
	Zip  int    `json:"zip"  dynamodbav:"zip"`
}

type line struct {
	SKU      string `json:"sku" dynamodbav:"sku"`
	Quantity int    `json:"qty" dynamodbav:"qty"`
}

func (d *doc) key() key { return key{d.PK, d.SK} }

// shape describes a set of documents.
type shape struct {
	Items, Size          int
	Nested, OnePartition bool
}

func (s shape) String() string {
	text := fmt.Sprintf("%d documents of %d bytes", s.Items, s.Size)
	if s.Nested {
		text += ", nested"
	}
	if s.OnePartition {
		text += ", with one partition key"
	}
	return text
}

// dataset makes each document from its number. Its strings are slices of two
// long ones, so it costs next to no time and gives the collector nothing to do.
type dataset struct {
	shape
	ids, text string
	padding   int
}

func newDataset(s shape) (*dataset, error) {
	ids := make([]byte, 0, s.Items*idLength)
	for i := range s.Items {
		ids = fmt.Appendf(ids, "%0*d", idLength, i)
	}
	text, random := make([]byte, textLength+s.Size), newRandom(0)
	for i := range text {
		text[i] = 'a' + byte(random.IntN(26))
	}
	data := &dataset{shape: s, ids: string(ids), text: string(text)}
	bare, err := dynabolt.ItemOf(data.doc(1))
	data.padding = max(0, s.Size-bare.Size())
	return data, err
}

func newRandom(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 1)) }

func (s *dataset) id(i int) string { return s.ids[i*idLength:][:idLength] }

func (s *dataset) groups() int { return s.Items / perKey }

func (s *dataset) key(i int) key {
	if s.OnePartition {
		return key{s.id(0), s.id(i)}
	}
	return key{s.id(i / perKey), s.id(i)}
}

func (s *dataset) doc(i int) doc {
	k, text := s.key(i), s.text[i*331%(textLength-64):]
	d := doc{
		PK: k.PK, SK: k.SK, Group: s.id(i % s.groups()), Score: i % 100,
		Name: text[:12], Status: statusOpen, Count: firstCount,
		Price: float64(i%10_000) / 100, Active: i%2 == 0, Text: text[64:][:s.padding],
	}
	if s.Nested {
		d.Detail = &detail{
			Address: address{text[12:22], 10_000 + i%90_000},
			Tags:    []string{text[22:27], text[27:32], text[32:37]},
			Lines:   []line{{text[37:45], 1}, {text[45:53], 2}, {text[53:61], 3}},
		}
	}
	return d
}

// ownDoc returns a document whose strings are its own, as a program's would be,
// so that a store which keeps them is charged for their memory.
func (s *dataset) ownDoc(i int) doc {
	d := s.doc(i)
	own := []*string{&d.PK, &d.SK, &d.Group, &d.Name, &d.Text}
	if n := d.Detail; n != nil {
		own = append(own, &n.Address.City)
		for i := range n.Tags {
			own = append(own, &n.Tags[i], &n.Lines[i].SKU)
		}
	}
	for _, field := range own {
		*field = strings.Clone(*field)
	}
	return d
}

// zipfian returns document numbers drawn as YCSB draws them: by Zipf's law with
// an exponent of 0.99, which math/rand cannot do, and scattered over the keys.
func (s *dataset) zipfian() []int32 {
	sums, sum := make([]float64, s.Items), 0.0
	for rank := range sums {
		sum += math.Pow(float64(rank+1), -0.99)
		sums[rank] = sum
	}
	const prime = 1_000_000_007
	draws, random := make([]int32, min(1<<18, 16*s.Items)), newRandom(0)
	for i := range draws {
		rank, _ := slices.BinarySearch(sums, random.Float64()*sum)
		draws[i] = int32(int64(rank) * prime % int64(s.Items))
	}
	return draws
}

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dynabolt/dynabolt"
)

// Four kinds of item share one table. Each type tag keeps a view to its kind.
//
//	pk              sk        kind
//	customer#ada    profile   customer
//	customer#ada    order#1   order
//	email#ADDRESS   claim     claim
//	counter#orders  counter   counter

// A Customer shares a partition key with their orders.
type Customer struct {
	PK      string `dynamodbav:"pk"   dynabolt:"partition"`
	SK      string `dynamodbav:"sk"   dynabolt:"sort"`
	Kind    string `dynamodbav:"kind" dynabolt:"type=customer"`
	Email   string `dynamodbav:"email"`
	Country string `dynamodbav:"country"`
}

// An Order is the only kind with the indexes' attributes, so they hold no other.
type Order struct {
	PK     string    `dynamodbav:"pk"      dynabolt:"partition"`
	SK     string    `dynamodbav:"sk"      dynabolt:"sort"`
	Kind   string    `dynamodbav:"kind"    dynabolt:"type=order"`
	ShipTo string    `dynamodbav:"ship_to" dynabolt:"by-country:partition"`
	Placed time.Time `dynamodbav:"placed"  dynabolt:"by-country:sort,by-date:local"`
	Number int       `dynamodbav:"number"`
	Cents  int64     `dynamodbav:"cents"`
}

// A claim makes an e-mail address unique by having it as its key.
type claim struct {
	PK   string `dynamodbav:"pk"   dynabolt:"partition"`
	SK   string `dynamodbav:"sk"   dynabolt:"sort"`
	Kind string `dynamodbav:"kind" dynabolt:"type=claim"`
}

type counter struct {
	PK   string `dynamodbav:"pk"   dynabolt:"partition"`
	SK   string `dynamodbav:"sk"   dynabolt:"sort"`
	Kind string `dynamodbav:"kind" dynabolt:"type=counter"`
	Last int    `dynamodbav:"last"`
}

var errEmailTaken = errors.New("the e-mail address is taken")

type shop struct {
	db        *dynabolt.DB
	orders    *dynabolt.Table[Order]
	customers *dynabolt.Table[Customer]
	claims    *dynabolt.Table[claim]
	counters  *dynabolt.Table[counter]
}

func openShop(ctx context.Context, db *dynabolt.DB) (s *shop, err error) {
	s = &shop{db: db}
	// Order comes first, because a local index is made with its table.
	if s.orders, err = dynabolt.OpenTable[Order](ctx, db, "shop"); err != nil {
		return nil, err
	}
	if s.customers, err = dynabolt.OpenTable[Customer](ctx, db, "shop"); err != nil {
		return nil, err
	}
	if s.claims, err = dynabolt.OpenTable[claim](ctx, db, "shop"); err != nil {
		return nil, err
	}
	if s.counters, err = dynabolt.OpenTable[counter](ctx, db, "shop"); err != nil {
		return nil, err
	}
	return s, nil
}

func customerKey(name string) string { return "customer#" + name }

// register stores a new customer and the claim on their address, or neither.
func (s *shop) register(ctx context.Context, name, email, country string) error {
	return s.db.Transact(ctx, func(ctx context.Context) error {
		err := s.claims.Put(ctx, claim{PK: "email#" + email, SK: "claim"}, dynabolt.IfAbsent())
		if errors.Is(err, dynabolt.ErrConditionFailed) {
			return errEmailTaken
		} else if err != nil {
			return err
		}
		customer := Customer{PK: customerKey(name), SK: "profile", Email: email, Country: country}
		return s.customers.Put(ctx, customer, dynabolt.IfAbsent())
	})
}

// place stores an order under the next number. A failure leaves no gap.
func (s *shop) place(ctx context.Context, name string, placed time.Time, cents int64) error {
	return s.db.Transact(ctx, func(ctx context.Context) error {
		next, err := s.counters.Update(ctx, dynabolt.KeyOf("counter#orders", "counter"),
			dynabolt.Add("last", 1), dynabolt.Upsert())
		if err != nil {
			return err
		}
		customer, err := s.customers.Get(ctx, dynabolt.KeyOf(customerKey(name), "profile"))
		if err != nil {
			return err
		}
		return s.orders.Put(ctx, Order{
			PK: customer.PK, SK: fmt.Sprint("order#", next.Last),
			ShipTo: customer.Country, Placed: placed, Number: next.Last, Cents: cents,
		})
	})
}

// since selects a customer's orders from a date on, through the local index.
func (s *shop) since(name string, from time.Time) dynabolt.Query[Order] {
	return s.orders.Index("by-date").Query(customerKey(name)).AtLeast(from)
}

// shippedTo selects a country's orders, newest first, through the global index.
func (s *shop) shippedTo(country string) dynabolt.Query[Order] {
	return s.orders.Index("by-country").Query(country).Descending()
}

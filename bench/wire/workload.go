package main

import (
	"context"
	"fmt"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// A client is what the SDK's client and minidyn's fake have in common.
type client interface {
	CreateTable(context.Context, *dynamodb.CreateTableInput, ...func(*dynamodb.Options)) (*dynamodb.CreateTableOutput, error)
	DescribeTable(context.Context, *dynamodb.DescribeTableInput, ...func(*dynamodb.Options)) (*dynamodb.DescribeTableOutput, error)
	GetItem(context.Context, *dynamodb.GetItemInput, ...func(*dynamodb.Options)) (*dynamodb.GetItemOutput, error)
	PutItem(context.Context, *dynamodb.PutItemInput, ...func(*dynamodb.Options)) (*dynamodb.PutItemOutput, error)
	Query(context.Context, *dynamodb.QueryInput, ...func(*dynamodb.Options)) (*dynamodb.QueryOutput, error)
}

var table = new("orders")

// perCustomer is how many orders a query returns.
const perCustomer = 10

func text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

func customer(i int) types.AttributeValue { return text("customer-" + strconv.Itoa(i/perCustomer)) }

func key(i int) map[string]types.AttributeValue {
	return map[string]types.AttributeValue{"pk": customer(i), "sk": text("order-" + strconv.Itoa(i%perCustomer))}
}

// An operation makes one call about order i, and checks its answer.
type operation func(ctx context.Context, c client, i int) error

func put(ctx context.Context, c client, i int) error {
	item := key(i)
	item["state"], item["total"] = text("open"), &types.AttributeValueMemberN{Value: strconv.Itoa(i)}
	item["note"] = text("Leave it with the neighbour at number twelve if nobody answers the door.")
	_, err := c.PutItem(ctx, &dynamodb.PutItemInput{TableName: table, Item: item})
	return err
}

func get(ctx context.Context, c client, i int) error {
	out, err := c.GetItem(ctx, &dynamodb.GetItemInput{TableName: table, Key: key(i)})
	if err == nil && len(out.Item) == 0 {
		return fmt.Errorf("order %d is missing", i)
	}
	return err
}

func query(ctx context.Context, c client, i int) error {
	out, err := c.Query(ctx, &dynamodb.QueryInput{
		TableName: table, KeyConditionExpression: new("pk = :c"), ExpressionAttributeValues: map[string]types.AttributeValue{":c": customer(i)},
	})
	if err == nil && len(out.Items) != perCustomer {
		return fmt.Errorf("a query returned %d orders", len(out.Items))
	}
	return err
}

var workloads = []struct {
	name string
	do   operation
}{{"Get", get}, {"Put, replacing", put}, {"Query of 10", query}}

// fill creates the table with n orders.
func fill(ctx context.Context, c client, n int) error {
	_, err := c.CreateTable(ctx, &dynamodb.CreateTableInput{
		TableName: table, BillingMode: types.BillingModePayPerRequest,
		KeySchema:            []types.KeySchemaElement{{AttributeName: new("pk"), KeyType: "HASH"}, {AttributeName: new("sk"), KeyType: "RANGE"}},
		AttributeDefinitions: []types.AttributeDefinition{{AttributeName: new("pk"), AttributeType: "S"}, {AttributeName: new("sk"), AttributeType: "S"}},
	})
	for creating := true; creating && err == nil; {
		var out *dynamodb.DescribeTableOutput
		out, err = c.DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: table})
		creating = err == nil && out.Table.TableStatus == types.TableStatusCreating
	}
	for i := 0; i < n && err == nil; i++ {
		err = put(ctx, c, i)
	}
	return err
}

// scattered returns the ith of n orders, in an order that visits them all.
func scattered(i, n int) int { return i * 7919 % n }

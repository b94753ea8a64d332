package ddbapi

import "context"

// GetItem is not supported yet.
func (a *API) GetItem(context.Context, *GetItemInput) (*GetItemOutput, error) {
	return nil, Errorf(UnknownOperation, "GetItem is not supported yet")
}

// PutItem is not supported yet.
func (a *API) PutItem(context.Context, *PutItemInput) (*WriteOutput, error) {
	return nil, Errorf(UnknownOperation, "PutItem is not supported yet")
}

// UpdateItem is not supported yet.
func (a *API) UpdateItem(context.Context, *UpdateItemInput) (*WriteOutput, error) {
	return nil, Errorf(UnknownOperation, "UpdateItem is not supported yet")
}

// DeleteItem is not supported yet.
func (a *API) DeleteItem(context.Context, *DeleteItemInput) (*WriteOutput, error) {
	return nil, Errorf(UnknownOperation, "DeleteItem is not supported yet")
}

// Query is not supported yet.
func (a *API) Query(context.Context, *QueryInput) (*PageOutput, error) {
	return nil, Errorf(UnknownOperation, "Query is not supported yet")
}

// Scan is not supported yet.
func (a *API) Scan(context.Context, *ScanInput) (*PageOutput, error) {
	return nil, Errorf(UnknownOperation, "Scan is not supported yet")
}

// BatchGetItem is not supported yet.
func (a *API) BatchGetItem(context.Context, *BatchGetItemInput) (*BatchGetItemOutput, error) {
	return nil, Errorf(UnknownOperation, "BatchGetItem is not supported yet")
}

// BatchWriteItem is not supported yet.
func (a *API) BatchWriteItem(context.Context, *BatchWriteItemInput) (*BatchWriteItemOutput, error) {
	return nil, Errorf(UnknownOperation, "BatchWriteItem is not supported yet")
}

// TransactGetItems is not supported yet.
func (a *API) TransactGetItems(context.Context, *TransactGetItemsInput) (*TransactOutput, error) {
	return nil, Errorf(UnknownOperation, "TransactGetItems is not supported yet")
}

// TransactWriteItems is not supported yet.
func (a *API) TransactWriteItems(context.Context, *TransactWriteItemsInput) (*TransactWriteItemsOutput, error) {
	return nil, Errorf(UnknownOperation, "TransactWriteItems is not supported yet")
}

// ExecuteStatement is not supported yet.
func (a *API) ExecuteStatement(context.Context, *ExecuteStatementInput) (*ExecuteStatementOutput, error) {
	return nil, Errorf(UnknownOperation, "ExecuteStatement is not supported yet")
}

// BatchExecuteStatement is not supported yet.
func (a *API) BatchExecuteStatement(context.Context, *BatchExecuteStatementInput) (*BatchExecuteStatementOutput, error) {
	return nil, Errorf(UnknownOperation, "BatchExecuteStatement is not supported yet")
}

// ExecuteTransaction is not supported yet.
func (a *API) ExecuteTransaction(context.Context, *ExecuteTransactionInput) (*TransactOutput, error) {
	return nil, Errorf(UnknownOperation, "ExecuteTransaction is not supported yet")
}

package ddbapi

import "encoding/json"

func decode(body []byte, in any) error {
	if err := json.Unmarshal(body, in); err != nil {
		return Errorf(Serialization, "%v", err)
	}
	return nil
}

func encode(dst []byte, out any) ([]byte, error) {
	body, err := json.Marshal(out)
	return append(dst, body...), err
}

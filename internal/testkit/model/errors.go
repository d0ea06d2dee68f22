package model

import "strconv"

// A Failure is an error of the model's API.
type Failure struct {
	Status  int
	Code    string // the API's own name for it, which each protocol puts in its own place
	Message string
}

// failures has the named errors, in the usual words of each provider.
// A family that has no entry of its own gets OpenAI's.
var failures = map[string]map[string]Failure{
	"": {
		"quota":      {429, "insufficient_quota", "You exceeded your current quota, please check your plan and billing details."},
		"billing":    {402, "insufficient_balance", "Insufficient Balance"},
		"overloaded": {503, "server_is_overloaded", "The engine is currently overloaded, please try again later."},
		"context":    {400, "context_length_exceeded", "This model's maximum context length is 128000 tokens. However, your messages resulted in 130000 tokens."},
		"poisoned":   {400, "invalid_request_error", "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'."},
		"model":      {404, "model_not_found", "The model `mock-model` does not exist or you do not have access to it."},
		"policy":     {400, "invalid_prompt", "Invalid prompt: your prompt was flagged as potentially violating our usage policy."},
	},
	"codex": {
		"limit":    {429, "usage_limit_reached", "The usage limit has been reached"},
		"plan":     {429, "usage_not_included", "Usage is not included"},
		"rate":     {429, "rate_limit_exceeded", "Rate limit reached for mock-model. Please try again in 11.054s."},
		"soon":     {429, "rate_limit_exceeded", "Rate limit reached for mock-model. Please try again in 200ms."},
		"poisoned": {400, "invalid_encrypted_content", "The encrypted content could not be verified."},
		"orphan":   {400, "invalid_request_error", "No tool output found for function call call_1."},
	},
	"claude": {
		"quota":      {400, "invalid_request_error", "You have reached your specified API usage limits. You will regain access on 2099-01-01 at 00:00 UTC."},
		"limit":      {403, "permission_error", "You have reached your usage limit for this billing cycle."},
		"billing":    {400, "invalid_request_error", "Your credit balance is too low to access the Anthropic API."},
		"overloaded": {529, "overloaded_error", "Overloaded"},
		"context":    {400, "invalid_request_error", "prompt is too long: 210000 tokens > 200000 maximum"},
		"large":      {413, "request_too_large", "Request exceeds the maximum size"},
		"poisoned":   {400, "invalid_request_error", "messages.1.content.0: Invalid `signature` in `thinking` block"},
		"orphan":     {400, "invalid_request_error", "messages.2: `tool_use` ids were found without `tool_result` blocks immediately after: toolu_1."},
		"disabled":   {400, "invalid_request_error", "This organization has been disabled."},
		"model":      {404, "not_found_error", "model: mock-model"},
	},
	"gemini": {
		"quota":      {429, "QUOTA_EXHAUSTED", "You have exhausted your capacity on this model. Your quota will reset after 2h3m4s."},
		"capacity":   {429, "RESOURCE_EXHAUSTED", "No capacity available for model mock-model on the server"},
		"overloaded": {503, "UNAVAILABLE", "The model is overloaded. Please try again later."},
		"expired":    {400, "INVALID_ARGUMENT", "API key expired. Please renew the API key."},
		"context":    {400, "INVALID_ARGUMENT", "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)."},
		"poisoned":   {400, "INVALID_ARGUMENT", "Please ensure that the number of function response parts is equal to the number of function call parts of the function call turn."},
		"model":      {404, "NOT_FOUND", "models/mock-model is not found for API version v1beta, or is not supported for generateContent."},
	},
	"qwen": {
		"quota": {429, "insufficient_quota", "Your quota has been exhausted. The quota will reset at 2099-01-01 00:00:00 UTC."},
	},
}

// FailureNamed returns the error with that name, which may also be an HTTP status.
func FailureNamed(family, name string) *Failure {
	for _, table := range []map[string]Failure{failures[family], failures[""]} {
		if failure, known := table[name]; known {
			return &failure
		}
	}
	status, err := strconv.Atoi(name)
	if err != nil {
		return &Failure{Status: 400, Message: "the mock has no error named " + name}
	}
	return &Failure{Status: status, Message: "mock failure"}
}

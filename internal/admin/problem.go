package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"forecache/policy"
)

func problemf(status int, format string, args ...any) *policy.Problem {
	return policy.NewProblem(status, policy.NoReason, fmt.Sprintf(format, args...))
}

func badRequest(format string, args ...any) *policy.Problem {
	return problemf(http.StatusBadRequest, format, args...)
}

// handle is a handler that returns its failure, having written nothing.
type handle func(http.ResponseWriter, *http.Request) error

func (h handle) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := h(w, r)
	if err == nil {
		return
	}
	problem, ok := errors.AsType[*policy.Problem](err)
	if !ok {
		problem = problemf(http.StatusInternalServerError, "%v", err)
	}
	_ = write(w, problem.Status, policy.ProblemType, problem) // a Problem always encodes
}

func reply[T any](w http.ResponseWriter, status int, answer T) error {
	return write(w, status, "application/json", answer)
}

func write[T any](w http.ResponseWriter, status int, contentType string, answer T) error {
	body, err := json.Marshal(answer)
	if err != nil {
		return fmt.Errorf("encode the answer: %w", err)
	}
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n')) // it fails only if the caller has left
	return nil
}

package policy

// Flow says how a body of some type tends to arrive.
type Flow uint8

// The ways in which bodies arrive.
const (
	Document Flow = iota // to be read whole
	Records              // one item after another, which may be a quick export or a feed without end
	Events               // as things happen: never stored
)

// FlowOf tells the Flow from a Content-Type.
func FlowOf(contentType string) Flow {
	switch mediaType := mediaTypeOf(contentType); {
	case containsAny(mediaType, "text/event-stream", "multipart/x-mixed-replace", "application/grpc"):
		return Events
	case containsAny(mediaType, "ndjson", "jsonl", "json-seq", "stream+json", "multipart/mixed"):
		return Records
	}
	return Document
}

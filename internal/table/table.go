// Package table reads CSV as people save it: any usual separator, a title above the header, and empty rows.
package table

import (
	"bufio"
	"compress/gzip"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// headerWithin is how many lines may come before the header.
const headerWithin = 50

// Column lists the headings that a column may have, in lower case with underscores. The first is its name.
type Column []string

// Format describes a table.
type Format struct {
	// Columns must all be there.
	Columns []Column
	// MaxBytes counts them once a gzipped file is unpacked.
	MaxRows, MaxBytes int
}

// Row is the current record of a table.
type Row struct {
	Line int
	// Header is as it was written. Fields may be fewer, and are reused for the next row.
	Header, Fields []string

	places    map[string]int
	separator rune
	// decimalMark is the one that the file's numbers have used so far, if any.
	decimalMark byte
}

// Read calls take for each row below the header that is not empty.
func (f Format) Read(file io.Reader, take func(*Row) error) error {
	text, err := decode(file, f.MaxBytes)
	if err != nil {
		return err
	}
	r, err := findHeader(text, f.Columns)
	if err != nil {
		return err
	}
	records := csv.NewReader(text)
	records.Comma, records.FieldsPerRecord, records.ReuseRecord = r.separator, -1, true
	records.TrimLeadingSpace = r.separator != '\t'
	for above, rows := r.Line, 0; ; rows++ {
		var malformed *csv.ParseError
		switch r.Fields, err = records.Read(); {
		case errors.Is(err, io.EOF):
			return nil
		case errors.As(err, &malformed):
			return fmt.Errorf("line %d: %w", above+malformed.StartLine, malformed.Err)
		case err != nil:
			return fmt.Errorf("after line %d: %w", r.Line, err)
		case rows == f.MaxRows:
			return fmt.Errorf("it has more than %d rows; split it", f.MaxRows)
		}
		line, _ := records.FieldPos(0)
		r.Line = above + line
		if err := r.offer(take); err != nil {
			return fmt.Errorf("line %d: %w", r.Line, err)
		}
	}
}

func decode(file io.Reader, maxBytes int) (*bufio.Reader, error) {
	raw := bufio.NewReader(file)
	var unpacked io.Reader = raw
	if magic, _ := raw.Peek(2); string(magic) == "\x1f\x8b" {
		var err error
		if unpacked, err = gzip.NewReader(raw); err != nil {
			return nil, err
		}
	}
	return bufio.NewReader(transform.NewReader(&bounded{unpacked, maxBytes, maxBytes}, textunicode.BOMOverride(transform.Nop))), nil
}

// bounded fails where io.LimitReader would pass a part of the file off as the whole.
type bounded struct {
	io.Reader
	left, most int
}

func (b *bounded) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if b.left -= n; b.left < 0 {
		return 0, fmt.Errorf("it holds more than %d MiB; split it", b.most>>20)
	}
	return n, err
}

func findHeader(text *bufio.Reader, columns []Column) (*Row, error) {
	var names []string
	for _, column := range columns {
		names = append(names, column[0])
	}
	lacking, nearest := names, 0
	for number := 1; number <= headerWithin; number++ {
		line, err := text.ReadString('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		if strings.Contains(strings.TrimSpace(line), "\r") {
			return nil, fmt.Errorf("line %d ends in a lone carriage return; save the file as CSV with LF or CRLF line ends", number)
		}
		for _, separator := range ",;\t|" {
			r := &Row{Line: number, Header: headings(line, separator), separator: separator}
			missing, err := r.findColumns(columns)
			if len(missing) == 0 {
				return r, err
			}
			if len(missing) < len(lacking) {
				lacking, nearest = missing, number
			}
		}
	}
	if nearest > 0 {
		return nil, fmt.Errorf("line %d has no column %s; the header must name %s", nearest, strings.Join(lacking, " or "), strings.Join(names, ", "))
	}
	return nil, fmt.Errorf("it does not start with a header; it must be CSV with the columns %s", strings.Join(names, ", "))
}

func headings(line string, separator rune) []string {
	record := csv.NewReader(strings.NewReader(line))
	record.Comma, record.LazyQuotes = separator, true
	names, _ := record.Read()
	for i, name := range names {
		names[i] = strings.Trim(name, " \t\u00a0\"")
	}
	return names
}

func plain(heading string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(heading), func(c rune) bool { return strings.ContainsRune(" \t\u00a0\"#_-", c) }), "_")
}

// findColumns takes, for each column, the first of its headings that is there.
func (r *Row) findColumns(columns []Column) (missing []string, err error) {
	var header []string
	for _, heading := range r.Header {
		header = append(header, plain(heading))
	}
	r.places = map[string]int{}
	for _, column := range columns {
		found := slices.IndexFunc(column, func(name string) bool { return slices.Contains(header, name) })
		if found < 0 {
			missing = append(missing, column[0])
			continue
		}
		at := slices.Index(header, column[found])
		if r.places[column[0]] = at; slices.Contains(header[at+1:], column[found]) {
			err = fmt.Errorf("line %d has two columns %s; keep one", r.Line, column[found])
		}
	}
	return missing, err
}

func (r *Row) offer(take func(*Row) error) error {
	filled := 0
	for i, field := range r.Fields {
		if r.Fields[i] = strings.TrimSpace(field); r.Fields[i] != "" {
			filled = i + 1
		}
	}
	switch {
	case filled == 0:
		return nil
	case filled > len(r.Header):
		return fmt.Errorf("it has %d fields and the header %d; write decimals with a point, and quote a name that holds %q", filled, len(r.Header), r.separator)
	}
	return take(r)
}

// Heading is the one that the column has here, in lower case with underscores.
func (r *Row) Heading(column string) string { return plain(r.Header[r.places[column]]) }

// Field is a column's value, unchecked. It is empty if the row ends before it.
func (r *Row) Field(column string) string {
	if r.places[column] >= len(r.Fields) {
		return ""
	}
	return r.Fields[r.places[column]]
}

// Empty is true if the column has no value.
func (r *Row) Empty(column string) bool { return r.Field(column) == "" }

// Text is a column's value, which must be there and be printable.
func (r *Row) Text(column string) (string, error) {
	switch at := r.places[column]; {
	case r.Empty(column):
		return "", fmt.Errorf("%s is empty; fill it in, or delete the row", column)
	case !utf8.ValidString(r.Fields[at]):
		return "", fmt.Errorf("%s is not UTF-8; save the file as CSV UTF-8", column)
	case strings.ContainsFunc(r.Fields[at], unicode.IsControl):
		return "", fmt.Errorf("%s is %.40q; remove the control character", column, r.Fields[at])
	default:
		return strings.ReplaceAll(r.Fields[at], "\u00a0", " "), nil
	}
}

// Number takes a decimal comma where semicolons separate the fields, as spreadsheets write them.
func (r *Row) Number(column string, least, most float64, unit string) (float64, error) {
	text, err := r.Text(column)
	if err != nil {
		return 0, err
	}
	digits := text
	if at := strings.IndexAny(text, ".,"); at >= 0 && r.separator == ';' {
		if r.decimalMark != 0 && r.decimalMark != text[at] {
			return 0, fmt.Errorf("%s is %.40q, but an earlier number has %q; use one decimal mark, and no thousands separator", column, text, r.decimalMark)
		}
		r.decimalMark, digits = text[at], strings.Replace(text, ",", ".", 1)
	}
	value, err := strconv.ParseFloat(digits, 64)
	if inRange := value >= least && value <= most; err != nil || !inRange {
		return 0, fmt.Errorf("%s is %.40q; it must be a plain number of %s from %.0f to %.0f, such as 36.5", column, text, unit, least, most)
	}
	return value, nil
}

-- No real number is parsed or printed: SQLite 3.46 does that by other code under valgrind, whose
-- long double has only 64 bits.
CREATE TABLE item(id INTEGER PRIMARY KEY, kind TEXT, price REAL, note TEXT);
CREATE TABLE sale(item REFERENCES item, day TEXT, amount INTEGER);
CREATE TRIGGER noted AFTER INSERT ON sale WHEN new.amount > 8
  BEGIN UPDATE item SET note = 'popular' WHERE id = new.item; END;
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500)
  INSERT INTO item SELECT i, 'kind ' || (i % 7), CAST(i AS REAL) / 4, NULL FROM n;
INSERT INTO sale SELECT id, date('2020-01-01', '+' || (id % 40) || ' days'), id % 11 FROM item;
CREATE INDEX by_kind ON item(kind, price);
CREATE VIEW takings AS
  SELECT kind, day, sum(amount * price) AS total FROM item JOIN sale ON id = item GROUP BY 1, 2;
ANALYZE;
SELECT kind, CAST(max(total) AS INTEGER), count(*) FROM takings GROUP BY kind ORDER BY 2 DESC;
SELECT id, rank() OVER (PARTITION BY kind ORDER BY price DESC) FROM item WHERE note LIKE 'pop%' LIMIT 5;
SELECT json_group_array(id) FROM item WHERE id IN (SELECT item FROM sale WHERE amount = 3) AND id < 99;
BEGIN;
DELETE FROM sale WHERE day < '2020-01-20';
ROLLBACK;
ALTER TABLE item ADD COLUMN colour TEXT DEFAULT 'red';
SELECT colour, count(*) FROM item EXCEPT SELECT 'blue', 0;
PRAGMA integrity_check;

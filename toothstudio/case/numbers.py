"""FDI tooth numbers, in the order that the Universal system counts them."""

PERMANENT = (*range(18, 10, -1), *range(21, 29), *range(38, 30, -1), *range(41, 49))
PRIMARY = (*range(55, 50, -1), *range(61, 66), *range(75, 70, -1), *range(81, 86))

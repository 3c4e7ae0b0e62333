const await = 3;
console.log(await - 1);

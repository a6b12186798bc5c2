/**
 * Imports a module that is not part of Pawl. The command's bundle runs as a script, which cannot import, so this file
 * is built separately. The build rejects an `import()` of a computed specifier in any other file.
 */
export const importModule = <Exports>(specifier: string): Promise<Exports> => import(specifier);
